"""All that runs something: the worker, its transports, the toolchains and the emulator."""
