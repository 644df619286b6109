"""Acts on faulty nodes: records their faults, quarantines them, and runs node tests."""
