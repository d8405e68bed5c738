"""`urbankg sites`."""

import typer

from urbankg.cli.sites import one_site, ranking, training

app = typer.Typer(help="Where a store will do well, and why.", no_args_is_help=True)
for command in (
    training.train,
    training.evaluate,
    ranking.rank,
    ranking.stores,
    one_site.explain,
    one_site.what_if,
):
    app.command()(command)
