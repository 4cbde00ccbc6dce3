"""The compiled part of the scorer.

`layout` declares the records and entry points, and `runtime` calls them. Every other module here is numba source,
which only `build` imports. That code allocates nothing, returns no array and raises nothing: the caller passes in all memory. It uses
no fastmath, so a result does not depend on the batch or on the processor's vector width.
"""
