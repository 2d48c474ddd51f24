"""From the file people have to typed columns, and from predictions back to a file.

A source (`delimited`, `workbook`, `columnar`, `matlab`) yields batches of cells. A `Reader` gives
them types, and `roles` says what each column is for. Where a file is ambiguous, the error names
the command-line option that settles it.
"""
