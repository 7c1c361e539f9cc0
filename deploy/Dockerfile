FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir "/source[postgres]" \
    && useradd --system veilface \
    && install -d -o veilface -m 700 /data /keys
USER veilface
ENV VEILFACE_GALLERY=/data XDG_CONFIG_HOME=/keys
ENTRYPOINT ["veilface"]
