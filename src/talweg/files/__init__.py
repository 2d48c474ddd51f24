"""From the file people have to typed columns, and from predictions back to a file.

A source (`delimited`, `workbook`, `columnar`, `matlab`) yields batches of cells. A `Reader` gives
them types, `roles` says what each column is for, and `review` passes on the cautions of `data`.
Where a file is ambiguous, the error names the command-line option that settles it.
"""
