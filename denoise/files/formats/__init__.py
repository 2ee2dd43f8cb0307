"""One module for each format, with `read(path, options)` and `write(path, pictures, quality)`."""
