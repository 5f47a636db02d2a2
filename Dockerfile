# A server that needs no root and no writable file. docs/deployment.md shows how to run it.
FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
# Building the wheel compiles the kernels, so no container has to.
RUN python3 -m venv /opt/kdstore && /opt/kdstore/bin/pip install --no-cache-dir .

FROM python:3.13-slim
COPY --from=build /opt/kdstore /opt/kdstore
ENV PATH=/opt/kdstore/bin:$PATH KDSTORE_LISTEN=0.0.0.0:50051 KDSTORE_INDEXES=/data/index.h5
USER 65534:65534
EXPOSE 50051 8080
ENTRYPOINT ["kdstore"]
CMD ["serve"]
