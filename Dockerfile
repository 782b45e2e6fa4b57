FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY fleetcrew fleetcrew
COPY tasks tasks
COPY workers workers
# `--build-arg EXTRAS=aws` adds what the provider ec2 needs.
ARG EXTRAS=""
RUN python -m venv /opt/fleetcrew \
    && /opt/fleetcrew/bin/pip install --no-cache-dir -c constraints.txt ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home fleetcrew
COPY --from=build /opt/fleetcrew /opt/fleetcrew
ENV PATH=/opt/fleetcrew/bin:$PATH PYTHONUNBUFFERED=1
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001
WORKDIR /home/fleetcrew
ENTRYPOINT ["fleetcrew"]
CMD ["--help"]
