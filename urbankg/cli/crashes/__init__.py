"""`urbankg crashes`."""

import typer

from urbankg.cli.crashes import forecasts, screening, training

app = typer.Typer(help="Where and when crashes are likely, and why.", no_args_is_help=True)
for command in (
    training.train,
    training.evaluate,
    forecasts.forecast,
    forecasts.explain,
    forecasts.scores,
    screening.screen,
):
    app.command()(command)
