"""`make chaos`: streams a simulated fleet through the real stack while its parts are killed, then audits the result."""
