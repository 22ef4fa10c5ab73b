FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/dagfit UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /source
# The libraries first, so that a change to dagfit does not install them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-default-groups --extra s3 --extra dask --no-install-project
COPY . .
RUN uv sync --frozen --no-default-groups --extra s3 --extra dask --no-editable

FROM python:3.11-slim
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --create-home dagfit \
    && install -d -o dagfit -g dagfit -m 700 /data /secrets /var/cache/dagfit
COPY --from=build /opt/dagfit /opt/dagfit
ENV PATH=/opt/dagfit/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/dagfit \
    DAGFIT_DATA_DIR=/data \
    DAGFIT_HOST=0.0.0.0 \
    DAGFIT_PORT=8000 \
    DAGFIT_HEALTH_PORT=8000
USER 10001
WORKDIR /data
RUN dagfit warm
VOLUME /data
EXPOSE 8000
# On another kind of processor than the one that built the image, a start compiles the kernels.
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', os.environ['DAGFIT_PORT']); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["dagfit", "serve"]
