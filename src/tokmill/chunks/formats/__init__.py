"""The formats that hold ids: one file each, and one row in the table below.

`format: text` holds none, and takes a path of its own: see chunks/text_rows.py.
"""

from tokmill.chunks.formats import flat, llmc, megatron, npy, parquet

FORMATS = {
    "npy": npy.FORMAT,
    "parquet": parquet.FORMAT,
    "megatron": megatron.FORMAT,
    "llmc": llmc.FORMAT,
    "bin": flat.FORMAT,
}
