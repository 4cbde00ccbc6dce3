"""What people run: the command line, readers, exports, evaluation and simulation."""
