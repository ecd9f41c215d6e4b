from catfold.cli.main import run

run()
