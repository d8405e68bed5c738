"""`urbankg imagery`."""

import typer

from urbankg.cli.imagery import classifying, training

app = typer.Typer(
    help="Where graduates live, from aerial or satellite images.", no_args_is_help=True
)
for command in (training.train, training.evaluate, classifying.classify, classifying.infer):
    app.command()(command)
