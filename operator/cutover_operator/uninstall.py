"""The chart's pre-delete hook. It fails while only the operator can release some finalizer.

Its arguments are the watched namespaces, or none for all.
"""

import sys
from collections.abc import Iterator

from cutover_operator import names
from cutover_operator.cluster.client import Kube, KubeError, group_path, path


def in_progress(kube: Kube, namespaces: list[str]) -> Iterator[str]:
    lists = [path(names.API_VERSION, namespace, names.CUTOVERS) for namespace in namespaces]
    for each in lists or [f"{group_path(names.API_VERSION)}/{names.CUTOVERS}"]:
        try:
            for cutover in kube.items(each):
                metadata = cutover["metadata"]
                if names.CLEANUP_FINALIZER in metadata.get("finalizers", ()):
                    yield f"{metadata['namespace']}/{metadata['name']}"
        except KubeError as error:
            # The namespace or the kind is gone, so keeping the operator would release nothing.
            if error.status not in (403, 404):
                raise


def main() -> None:
    if busy := list(in_progress(Kube.in_cluster(), sys.argv[1:])):
        sys.exit(f"In progress: {', '.join(busy)}. Finish, abort or delete each, then uninstall.")


if __name__ == "__main__":
    main()
