function drawSamples(panel, cell) {
  const holder = panel.querySelector(".grid");
  holder.replaceChildren();
  panel.querySelector("output").textContent = cell ? `Seed ${cell.seed}` : "";
  for (const { title, caption, rows } of cell?.samples ?? []) {
    const figure = add(holder, "figure");
    add(figure, "h3", { textContent: title });
    add(figure, "figcaption", { textContent: caption, className: "fine" });
    const list = add(figure, "dl", { className: "scroll tall" });
    for (const [label, images] of rows) {
      add(list, "dt", { textContent: label });
      const line = add(list, "dd");
      for (const [mark, id, file] of images) {
        const title = mark ? `${id} (${mark})` : id;
        if (file) add(line, "img", { loading: "lazy", src: file, alt: title, title, className: mark });
        else add(line, "code", { textContent: id, title, className: mark });
      }
    }
  }
}
