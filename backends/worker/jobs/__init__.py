"""One module for each job, named after its class: `CompileNative` is run by `compile_native.run(job, context)`."""
