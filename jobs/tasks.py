from jobs.lifecycle.agenda import kick

__all__ = ["kick"]
