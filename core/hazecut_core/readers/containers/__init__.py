"""Decode archives, delimited text, workbooks and Parquet to tables of cells."""
