/** Hands data to the browser as a file to save. Its type is opaque, so that the browser never opens it as a page. */
export function download(name: string, data: BlobPart) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([data], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
