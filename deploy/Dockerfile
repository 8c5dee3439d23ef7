FROM python:3.11.13-slim-bookworm

RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[cnn,dask]"

# Compose runs it as the owner of the hub's directory, who has no name or home in the image.
ENV HOME=/tmp USER=hazecut PYTHONUNBUFFERED=1
ENV HAZECUT_MODELS=/hub/data/models
USER 1883:1883
WORKDIR /hub
CMD ["hazecut", "up"]
