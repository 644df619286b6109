from jobs.watcher import scalars


def test_an_attempt_that_was_deleted_since_the_last_tick_has_no_reader(db):
    assert scalars._reader_of(attempt_id=404) is None
