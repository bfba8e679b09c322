"""The jobs that users run. Each composes the layers below and returns a result object."""
