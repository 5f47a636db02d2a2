from kdstore_client.cli import main

main(prog_name="kdstore")
