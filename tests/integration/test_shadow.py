"""The manual's shadow runs beside production, with other rules, and leaves it alone."""

import re
import shlex

from harness import ROOT, order, wait_for


def test_the_documented_shadow_shares_only_the_inputs(pipeline, kafka):
    pipeline.create_topics()
    production = pipeline.start()
    production.wait_owning()

    manual = (ROOT / "docs" / "monitoring.md").read_text().replace("\\\n", "")
    command = re.search("order-dedup (run .*--app-id shadow.*)", manual)[1]
    command = re.sub(r"\S*shadow\S*", lambda name: kafka.name(name[0]), command)
    command = command.replace("8081", "0").replace("new-settings", "settings")
    scratch = kafka.create_topic("engine-shadow")
    names = {"app_id": pipeline.app, "output": pipeline.engine, "verdicts": pipeline.verdicts}
    pipeline.configure(brokers=kafka.bootstrap, input=pipeline.inputs, fold_case=True, **names)
    pipeline.spawn(shlex.split(command)).wait_owning()

    pipeline.send([order("a"), order("A")])
    pipeline.wait_decided()
    (turned_away,) = wait_for(lambda: kafka.read(kafka.name("shadow-verdicts")))
    assert turned_away.header("dedup.verdict") == "duplicate"
    assert len(kafka.read(scratch)) == 1
    assert pipeline.outcomes() == ["accepted", "accepted"]
    assert len(production.lines(": owning")) == 1
