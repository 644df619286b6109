"""The check-up: what works in a pool, and how to mend what does not."""

from pools.checkup.check import Check
from pools.checkup.steps import run
