"""Rows, curves and answers as CSV, Parquet or a workbook."""
