"""What build files say about a source: compiler command lines, compile databases and CMake."""
