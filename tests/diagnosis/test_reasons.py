from django.utils import translation

from jobs.reasons import because


def test_a_message_that_was_stored_in_english_is_read_in_chinese():
    stored = "The storage “disk” has no folder “data”."
    why = because("fetch_failed", instance="main", message=stored)
    with translation.override("en"):
        assert why.sentence == f"main could not be prepared: {stored}"
    with translation.override("zh-hans"):
        assert "disk" in why.sentence
        assert "has no folder" not in why.sentence
