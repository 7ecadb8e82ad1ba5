"""What every part needs: types, input validation, batching, compiling, threads, safe writing."""
