"""Arguments in, pipelines called, results shown."""
