# docker compose -f docker/compose.yaml -f docker/compose.gpu.yaml up --build
services:
  melserve:
    build:
      context: ..
      args: {DEVICE: cuda, CUDA: "${CUDA:-13}"}
    image: melserve:cuda
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
