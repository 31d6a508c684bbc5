"""C-RASP: the syntax, the type checker, the interpreter and the built-in programs."""
