"""A model as C99, which is valid C++ too."""
