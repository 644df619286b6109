import csv
import json


def test_usage_is_printed_as_a_table_as_json_and_as_csv(trainshed, console):
    task = {"pool": "local", "command": "true"}
    console.wait(console.submit({"name": "used", "kind": "single", "workspace": "default", "tasks": [task]}))
    report = json.loads(trainshed("usage", "--json").stdout)
    assert report["total"]["jobs"] >= 1

    options = ["usage", f"--since={report['since']}", "--pool= Local", "--member=admin", "--group-by=pool"]
    heading, row, total = (line.split() for line in trainshed(*options).stdout.splitlines())
    assert (heading[0], row[0], total[0], row[-2]) == ("POOL", "local", "TOTAL", "?")
    [line] = csv.DictReader(trainshed(*options, "--csv").stdout_bytes.decode("utf-8-sig").splitlines())
    assert (line["pool"], line["jobs"], line["cost"]) == ("local", row[2], "")

    assert "Nothing ran in 2001-01" in trainshed("usage", "--month=2001-01").stderr
    assert "month: Give a year and a month" in trainshed("usage", "--month=May", "--csv", exits=2).stderr
