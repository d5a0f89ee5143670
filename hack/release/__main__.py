"""Makes a release's files in a folder."""

import argparse
from pathlib import Path

from hack.cluster.lifecycle import docker_engine
from hack.cluster.shell import as_program
from hack.release.files import NAME, VERSION, Release


def main():
    parser = argparse.ArgumentParser(prog="python -m hack.release", description=__doc__)
    parser.add_argument("--image", default=NAME, help="where it will be pushed, with no tag")
    parser.add_argument("--source", help="the repository's web address, for links to its files")
    parser.add_argument("--folder", type=Path, default="dist", help="must not exist")
    options = parser.parse_args()
    if ":" in options.image.rpartition("/")[2]:
        parser.error(f"--image takes no tag or digest: the tag is {VERSION}")
    if options.folder.exists():
        parser.error(f"{options.folder} exists: delete it, or name another --folder")
    source = options.source and options.source.rstrip("/")
    release = Release(options.folder.resolve(), options.image, source)
    with docker_engine() as docker:
        release.make(docker)
    print(*sorted(options.folder.iterdir()), sep="\n")
    print(f"They name the image {release.image}.")
    if not release.source:
        print("With no --source, alerts and the krew manifest give file names in place of links.")


as_program(main)
