FROM python:3.12-slim AS build
WORKDIR /source
COPY requirements.txt .
RUN python -m venv /opt/service && /opt/service/bin/pip install --no-cache-dir --only-binary :all: -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY scoring_service scoring_service
COPY tables tables
COPY examples examples
RUN /opt/service/bin/pip install --no-cache-dir --no-deps .

FROM python:3.12-slim
COPY --from=build /opt/service /opt/service
# Mount your programs and keyring, and name them in SCORING_TABLES and SCORING_KEYS.
ENV PATH=/opt/service/bin:$PATH SCORING_BIND=0.0.0.0:8000
# Compile now, for the processor that builds the image. On another kind, each start compiles in /tmp.
ENV SCORING_CACHE=/opt/service/compiled
RUN python -c "import scoring_service as s, scoring_service.scoring; s.scoring.prepare(s.load_program(s.demo_tables() / 'demo'))"
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --start-period=180s CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['SCORING_BIND'].rpartition(':')[2]), timeout=5); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["scoring-service"]
CMD ["serve"]
