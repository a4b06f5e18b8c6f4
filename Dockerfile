# A served brain. See docs/self-hosting.md.
FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
ENV UV_PROJECT_ENVIRONMENT=/opt/atlaso UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY atlaso atlaso
RUN uv sync --frozen --no-dev --no-editable --extra postgres

FROM python:3.13-slim
RUN useradd --uid 10001 --home-dir /data atlaso && install -d -o atlaso -m 700 /data
COPY --from=build /opt/atlaso /opt/atlaso
# /data holds the embedding model, and the database unless ATLASO_DATABASE names another.
ENV PATH=/opt/atlaso/bin:$PATH ATLASO_GLOBAL_PATH=/data
USER 10001
VOLUME /data
EXPOSE 8420
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8420/readyz')"]
ENTRYPOINT ["atlaso"]
CMD ["serve", "--host", "0.0.0.0"]
