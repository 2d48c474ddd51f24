"""From the file people have to typed columns, and back to CSV.

A source (`delimited`, `workbook`, `parquet`) yields batches of cells. A `Table` gives them types,
and `roles` says what each column is for. Where a file is ambiguous, the error names the
command-line option that settles it.
"""
