# The experiments, on a CPU or a GPU. From the checkout's root:
#
#   docker build -f docker/Dockerfile -t sureshot .
#   docker run --gpus 1 sureshot sh -c './main.sh; python3 get_result.py'

FROM debian:13
WORKDIR /sureshot
COPY . .

RUN ./dev build && rm -rf /var/lib/apt/lists/*
RUN .venv/bin/pip install --no-cache-dir -r tools/requirements/cuda.txt -r tools/requirements/torch.txt

ENV PATH=/sureshot/.venv/bin:$PATH
ENV CUDA_HOME=/sureshot/.venv/lib/python3.13/site-packages/nvidia/cu13
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
CMD ["bash"]
