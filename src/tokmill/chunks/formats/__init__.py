"""The formats that write rows of ids: one file each, and one row in the table below.

`indexed` and `text` write none, and have paths of their own: chunks/indexed.py and text_rows.py.
"""

from tokmill.chunks.formats import flat, llmc, megatron, npy, parquet

FORMATS = {
    "npy": npy.FORMAT,
    "parquet": parquet.FORMAT,
    "megatron": megatron.FORMAT,
    "llmc": llmc.FORMAT,
    "bin": flat.FORMAT,
}
