ARG BASE=python:3.11-slim

FROM $BASE AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/dagfit UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /source
# The libraries first, so that a change to dagfit does not install them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-default-groups --extra s3 --extra dask --no-install-project
COPY . .
RUN uv sync --frozen --no-default-groups --extra s3 --extra dask --no-editable
# They are kept beside the package, where any user can read them.
RUN /opt/dagfit/bin/dagfit warm --portable

FROM $BASE
# A new volume takes the owner and mode of the folder that it is mounted on. Any user id may run
# the service, so any may write to /data.
RUN useradd --uid 10001 --create-home dagfit \
    && install -d -o dagfit -g dagfit -m 700 /secrets \
    && install -d -o dagfit -g dagfit -m 1777 /data
COPY --from=build /opt/dagfit /opt/dagfit
ENV PATH=/opt/dagfit/bin:$PATH \
    DAGFIT_DATA_DIR=/data \
    DAGFIT_HOST=0.0.0.0 \
    DAGFIT_PORT=8000 \
    DAGFIT_HEALTH_PORT=8000
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# On a processor too old for the kernels in the image, a start compiles them.
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', os.environ['DAGFIT_PORT']); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["dagfit", "serve"]
