# Any image with Python 3.11 or later, its venv module and glibc will do.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS dependencies
COPY requirements/runtime.txt /tmp/
RUN python3 -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --require-hashes --only-binary :all: -r /tmp/runtime.txt
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1

FROM dependencies AS build
COPY requirements/build.txt /tmp/
RUN pip install --no-cache-dir --require-hashes --only-binary :all: -r /tmp/build.txt
COPY . /source
RUN pip install --no-cache-dir --no-deps --no-build-isolation --root /installed /source

FROM dependencies
COPY --from=build /installed /
# The application's files belong to uid 1000. A number lets Kubernetes verify runAsNonRoot.
USER 1000:1000
CMD ["unlink-worker", "run"]
