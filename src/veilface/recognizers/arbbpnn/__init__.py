"""The autoregressive method, one module a stage. Equation numbers are the paper's."""
