# Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf at Zalando. MIT licence.
# Each sha256 is that of the unpacked file.
name: fashion-mnist
mirrors:
  - https://storage.googleapis.com/tensorflow/tf-keras-datasets/
  - http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/
classes: [T-shirt/top, Trouser, Pullover, Dress, Coat, Sandal, Shirt, Sneaker, Bag, Ankle boot]
splits:
  train:
    images:
      file: train-images-idx3-ubyte.gz
      sha256: c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888
    labels:
      file: train-labels-idx1-ubyte.gz
      sha256: bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9
  test:
    images:
      file: t10k-images-idx3-ubyte.gz
      sha256: 5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b
    labels:
      file: t10k-labels-idx1-ubyte.gz
      sha256: 0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34
validation_first: 5000
