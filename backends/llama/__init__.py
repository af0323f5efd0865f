"""The llama.cpp engine. Importing its modules loads the native library."""
