"""The object store goes away in the middle of a sync."""

import os
import warnings
from unittest import mock

import rollbook
from tests.cluster.s3_server import S3Server
from tests.faults import model as models


def outage(root, rng):
    stores, expected = root / "stores", {}
    for number in range(24):
        model = models.Model()
        with models.open_run(stores / str(number)) as run:
            for call in models.random_calls(rng, 10, 0):
                models.perform(run, call)
                model = model.after(call)
        expected[f"{number}/run"] = model

    def states(path):
        return {member.id: models.observe(member.source) for member in rollbook.load(path).members}

    with S3Server(root / "server") as server, mock.patch.dict(os.environ, server.environment):
        bucket = server.new_bucket() + "/runs"
        for source, destination in ((stores, bucket), (bucket, root / "back")):
            # Other runs are being copied in threads at the moment when this one is reported.
            def vanish(label, done, total, at=rng.randrange(1, 6)):  # noqa: B008
                if done == at:
                    server.stop()

            with warnings.catch_warnings():
                warnings.simplefilter("ignore", rollbook.RollbookWarning)
                try:
                    told = rollbook.sync(source, destination, progress=vanish).problems
                except OSError as error:
                    told = error
                assert told, "the sync kept quiet about the outage"
                server.start()
                for run, (rows, _) in states(destination).items():
                    models.assert_only_true_rows(rows, expected[run])
            rollbook.sync(source, destination)
            assert states(destination) == {run: model.state for run, model in expected.items()}
            yield "object store gone"
