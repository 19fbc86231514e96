"""One reader for each input format. A reader yields `(line or row number, document)`."""
