"""Files for other programs: the workbook, and figures, tables and methods for a paper."""
