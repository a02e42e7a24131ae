"""The options about single students' results."""

import click

classes_option = click.option(
    "--classes", metavar="COLUMN", help="Write a confidential page for each of these classes."
)
background_option = click.option(
    "--use-background", is_flag=True, help="Let groups and covariates enter each student's own result."
)
