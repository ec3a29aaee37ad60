from .campaign import campaign


def test_faults_lose_repeat_and_outdate_nothing(location, request):
    cluster = request.getfixturevalue("cluster") if "://" in location else None
    assert campaign(location, 600, 12, cluster)["failed calls"] > 0
