"""Takes episodes from robots and makes them durable."""
