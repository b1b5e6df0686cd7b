package cuda

import "testing"

func TestWhichProductsTakeTheDecodingGEMM(t *testing.T) {
	b, _, args := openHopper(t)
	args.A.Scale, args.B.Scale = args.A.Data, args.A.Data
	for _, text := range []string{
		"bf16 TN 1024x16x4096", "f16 TN 128x2x6144 epilogue=bias", "bf16 NN 768x4x768", "bf16 TN 8x2048x2048", "e4m3 TN 2048x16x4096 a.scale=scalar b.scale=scalar",
		"nvfp4 TN 14336x8x4096", "mxfp8 TN 14336x8x4096", "e4m3 TN 14336x8x4096 b=bf16", "mxfp4 TN 2880x40x2880 b=bf16 b.scale=none",
	} {
		wantRoute(t, b, text, args, "^decoding")
	}
	for _, text := range []string{"bf16 TN 14336x8x4096", "bf16 TN 4096x32x2048", "bf16 NN 8192x8x1024", "bf16 TN 1024x16x4096 compute=32f_pedantic"} {
		wantRoute(t, b, text, args, "^direct$")
	}
	wantRoute(t, b, "nvfp4 TN 14336x512x4096", args, "^staged")
}
