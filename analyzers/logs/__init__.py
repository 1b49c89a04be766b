"""What compilers print, read into findings and figures."""
