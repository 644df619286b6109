"""`make bench`. Each module here with a `main()` is one benchmark, and reports through `report`."""
