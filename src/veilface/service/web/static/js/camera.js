const TROUBLE = {
  NotAllowedError: "allow this page to use the camera, then reload it",
  NotFoundError: "no camera was found",
  NotReadableError: "another program is using the camera",
};

/** Show the camera in `video`. The preview is mirrored by the style sheet; frames never are. */
export async function openCamera(video) {
  if (!navigator.mediaDevices) throw new Error("a browser offers its camera only over https");
  try {
    const wanted = { facingMode: "user", width: { ideal: 1280 }, height: { ideal: 960 } };
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: wanted });
    await video.play();
  } catch (error) {
    throw new Error(TROUBLE[error.name] ?? "the camera cannot be started");
  }
  const canvas = document.createElement("canvas");
  return {
    frame(side = 640) {
      const scale = Math.min(side / Math.max(video.videoWidth, video.videoHeight), 1);
      canvas.width = video.videoWidth * scale;
      canvas.height = video.videoHeight * scale;
      canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
      return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.9));
    },
    close: () => video.srcObject.getTracks().forEach((track) => track.stop()),
  };
}
