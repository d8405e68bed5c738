FROM python:3.11-slim-bookworm

# rasterio's wheel links to the system's expat, and XGBoost's to its OpenMP.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libexpat1 libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY constraints.txt pyproject.toml README.md LICENSE /src/
COPY urbankg /src/urbankg
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src \
    && useradd --create-home --uid 1000 urbankg \
    && install -d -o urbankg /workspace /cache

USER urbankg
ENV URBANKG_HOME=/workspace URBANKG_CACHE=/cache HF_HOME=/cache/huggingface
WORKDIR /city
EXPOSE 8000
ENTRYPOINT ["urbankg"]
CMD ["serve", "--host", "0.0.0.0"]
